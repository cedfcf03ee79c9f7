name: series
