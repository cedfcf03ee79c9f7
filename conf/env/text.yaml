name: text
