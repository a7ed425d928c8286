"""Drop-ins for the tools that torchloupe replaces: change one import and keep the program."""
