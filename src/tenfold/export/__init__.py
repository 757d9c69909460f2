"""A fitted model in forms that predict without tenfold."""
