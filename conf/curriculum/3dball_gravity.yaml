# From the Moon's gravity to anything between the Earth's and twice that.
gravity:
  lessons:
    - name: Moon
      value: 1.62
      completion_criteria: {measure: reward, threshold: 10, min_lesson_length: 50}
    - name: Earth
      value: 9.81
      completion_criteria: {measure: progress, threshold: 0.5}
    - name: Heavy
      value:
        sampler_type: uniform
        sampler_parameters: {min_value: 9.81, max_value: 19.62}
