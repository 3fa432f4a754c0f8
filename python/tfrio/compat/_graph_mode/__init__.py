"""TF1's way of running things: sessions, iterators with initialisers, and queues."""
