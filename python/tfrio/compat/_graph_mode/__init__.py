"""TF1's way of running things: sessions and queues."""
