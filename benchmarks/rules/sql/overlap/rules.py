from holdtrue import before, rule, source

bookings = source("bookings")


@rule
def no_double_booking():
    return not any(
        a.room == b.room and a.opens < b.closes and b.opens < a.closes
        for a in bookings
        for b in bookings
        if before(a, b)
    )
