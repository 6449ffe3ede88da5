"""Tables and plots for the pages, all made from one results file."""
