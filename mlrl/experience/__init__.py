"""The row store that learners read, and returns computed along its links."""
