"""Every option of `consume`, once. Each is also a GM_WORKER_* variable and a key of a TOML file.

Options come in small sections. A command takes the sections that it needs; `worker` holds them all.
"""
