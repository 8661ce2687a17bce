"""The call to midirenderer, which holds the interpreter lock and so runs in worker processes.

This module imports nothing else, so that a worker starts quickly.
"""


def render_wave(soundfont: bytes, midi: bytes) -> bytes:
    """Render the file `midi` with the SF2 file `soundfont`, as a 16-bit WAV file."""
    import midirenderer

    return bytes(midirenderer.render_wave_from(soundfont, midi))
