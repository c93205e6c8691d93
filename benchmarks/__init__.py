"""Each benchmark times the product beside a baseline, on the same data and servers."""
