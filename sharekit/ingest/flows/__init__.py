"""Packets to bidirectional flows, their features and labels, and the tables that hold them."""
