from holdtrue import rule, source

contacts = source("contacts")


@rule
def no_duplicates():
    return not any(
        a.id < b.id and (a.email.strip().lower() == b.email.strip().lower() or a.phone == b.phone)
        for a in contacts
        for b in contacts
    )
