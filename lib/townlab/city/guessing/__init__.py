"""Guess from names what each file in a folder is. Only drafts guess; reading never does.

A guess is written only where one answer fits. Anything doubtful is a TO DO that lists the choices.
"""
