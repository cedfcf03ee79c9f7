name: sorter
