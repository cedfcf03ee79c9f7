# From a wall that a random agent gets over to one that takes eight strides. Heights are rounded down.
# Lessons overlap, so that each begins with some walls that the agent already clears.
big_wall_height:
  lessons:
    - name: Low
      value: {sampler_type: uniform, sampler_parameters: {min_value: 0, max_value: 3}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: Middling
      value: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 5}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: High
      value: {sampler_type: uniform, sampler_parameters: {min_value: 3, max_value: 7}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: Higher
      value: {sampler_type: uniform, sampler_parameters: {min_value: 5, max_value: 9}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: Highest
      value: 8
