"""Tables, queries and blobs. Rows are locked in one order: board, batch, job."""
