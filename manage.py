#!/usr/bin/env python
from config.entry import tollbridge

if __name__ == "__main__":
    tollbridge()
