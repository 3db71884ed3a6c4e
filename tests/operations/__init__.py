"""Running a gateway: reload, drain, TLS, limits, time-outs and what it tells its operator."""
