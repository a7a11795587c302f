"""What the notebooks share: parameters, the stage runner, reports and figures."""
