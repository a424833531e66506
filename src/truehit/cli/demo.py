def demo() -> None:
    """See what is served and what is refused, with no key.

    It starts the proxy before a stand-in provider, and sends repeats, paraphrases and traps.

    Example: truehit demo
    """
    from truehit.workflows.demo import run_demo

    run_demo()
