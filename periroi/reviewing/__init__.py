"""The review page: a local server, through which a person writes a data set's corrections.csv."""
