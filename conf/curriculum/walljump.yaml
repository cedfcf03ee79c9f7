# From a wall that a random agent gets over to one that takes eight strides. Heights are rounded down.
big_wall_height:
  lessons:
    - name: Low
      value: {sampler_type: uniform, sampler_parameters: {min_value: 0, max_value: 3}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: Middling
      value: {sampler_type: uniform, sampler_parameters: {min_value: 2, max_value: 6}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: High
      value: {sampler_type: uniform, sampler_parameters: {min_value: 5, max_value: 9}}
      completion_criteria: {measure: reward, threshold: 0.7, min_lesson_length: 100}
    - name: Highest
      value: 8
