"""Exit statuses."""

DONE, FAILED, WRONG_CALL, INTERRUPTED = 0, 1, 2, 130
