"""`python -m wfst_asr` is the `wfst-asr` command."""

from wfst_asr.cli import main

if __name__ == "__main__":
    main()
