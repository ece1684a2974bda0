"""A file for each library, which is imported only once the program has imported that."""
