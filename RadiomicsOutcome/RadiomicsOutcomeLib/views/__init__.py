"""Qt widgets. They display the state of the presenters and forward user input to them."""
