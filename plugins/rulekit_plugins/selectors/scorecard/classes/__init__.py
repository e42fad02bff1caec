"""The selector `scorecard` on more than two classes. `fitting` gives rules their points, and `search` chooses them."""
