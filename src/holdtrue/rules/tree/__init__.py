"""The checkers of the link-generation paper, on its consistency computation tree (CCT).

Chen, Wang, Zhang, Xu and Yu, "Minimizing Link Generation in Constraint Checking for Context Inconsistency
Detection". A strategy says how truth values are kept up to date, and a policy which nodes generate links.
"""
