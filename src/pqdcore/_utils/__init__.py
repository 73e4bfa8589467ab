"""What every package needs: checks of arguments, whole writes and threads."""
