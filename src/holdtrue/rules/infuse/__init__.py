"""INFUSE's files and semantics (github.com/yuzi-zly/INFUSE), on our engines.

A *context* is a record, a *pattern* is a window, and rules are checked after each single change to a pattern.
"""
