"""From terms to joins over the lifetimes of rows."""
