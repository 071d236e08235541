from statistics import fmean

from holdtrue import quantile, rule, source

requests = source("requests", time="time")
recent = requests.window("10m")


def error_rate(service):
    return fmean(r.status >= 500 for r in recent if r.service == service)


@rule
def few_errors():
    return all(
        error_rate(s) <= 0.3 for s in {r.service for r in recent} if len([r for r in recent if r.service == s]) >= 4
    )


@rule
def mostly_quick():
    return quantile((r.millis for r in recent), 0.9) < 500
