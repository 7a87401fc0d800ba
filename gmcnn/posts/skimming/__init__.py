"""Reads many messages of one shape in a kernel.

`cutting` checks each message and cuts it down to the members that the shape reads, which are often a tenth of
it. `plain` takes the usual post straight from those, and any other goes to the shape's own code. Both give up
on a message that they are unsure of, so they change how long reading takes, and never what is read. Keys are
known by their hashes, so about one unknown key in 2**32 could pass for a known one.
"""
