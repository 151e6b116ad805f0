"""The work of `pytest --cuwhy`.

`launcher` starts pytest again under `cuwhy run`. There, a `Runner` in each process that runs tests asks the program
after each one, through a `Folder`, and a `Ledger` says which test each new failure belongs to. The `Reporter`, in the
main process, changes the results of tests whose guilt shows only later.
"""
