"""Reading model files: their inputs, their precision and the files that belong to them."""
