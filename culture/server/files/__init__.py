"""The file host: uploads, who may read them, and the messages that carry them."""
