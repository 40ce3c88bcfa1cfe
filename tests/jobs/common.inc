thread
buffered=1
invalidate=1
