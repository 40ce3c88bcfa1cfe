"""The incident drill: stages each cause under real programs, and scores the verdicts."""
