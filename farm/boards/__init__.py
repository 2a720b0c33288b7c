"""What a board is: its type, its facts and its BSP."""
