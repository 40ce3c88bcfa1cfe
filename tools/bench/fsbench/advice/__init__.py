"""Tries fsprism's advice: each trial stages a trouble, and times a program before and after."""
