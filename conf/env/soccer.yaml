name: soccer
