"""The rules of mail: letters, the board, handed-over files and pruning."""
