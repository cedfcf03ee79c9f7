name: basic
