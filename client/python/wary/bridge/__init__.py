"""Runs sessions against plants that speak MQTT, Modbus or OPC UA, or are FMUs, from one YAML file.

It is a program, `python3 -m wary.bridge`, and its modules are no public interface.

    main       arguments and signals           check      --check
    plan       the file's loops                settings   YAML values that know their line
    pacing     when a loop's periods fall      loop       what one period does
    session    a loop's side of the server     wiring     a session's signals, bound to tags
    outputs    all that a loop writes          shares     many loops in several processes
    link       what every protocol provides    tags       scaling and number formats
"""
