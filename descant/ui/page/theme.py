"""Colors and fonts. The fonts ship with Gradio, so the page contacts no other host."""

from gradio import themes

_AMBER, _ON_AMBER = "#ffc857", "#231a05"
#: The light and the dark value of each Gradio variable.
_COLORS = {
    "body_background_fill": ("#f6f3ed", "#0f1014"),
    "body_text_color": ("#22201c", "#ecebe8"),
    "body_text_color_subdued": ("#6b665c", "#9d9fa9"),
    "background_fill_primary": ("#ffffff", "#1a1c22"),
    "background_fill_secondary": ("#f3f0e9", "#25282f"),
    "block_background_fill": ("transparent", "transparent"),
    "border_color_primary": ("#e0dbd0", "#33363f"),
    "input_background_fill": ("#ffffff", "#121318"),
    "input_background_fill_focus": ("#ffffff", "#121318"),
    "input_border_color": ("#cbc5b8", "#444853"),
    "input_border_color_focus": ("#955d00", _AMBER),
    "input_placeholder_color": ("#7a756b", "#8b8e98"),
    "link_text_color": ("#955d00", _AMBER),
    "slider_color": ("#e5a21c", _AMBER),
    "color_accent_soft": ("#fff0cd", "#3a3120"),
    "block_title_text_color": ("#22201c", "#ecebe8"),
    "block_info_text_color": ("#6b665c", "#9d9fa9"),
    "button_primary_background_fill": (_AMBER, _AMBER),
    "button_primary_background_fill_hover": ("#ffbb33", "#ffd680"),
    "button_primary_text_color": (_ON_AMBER, _ON_AMBER),
    "button_secondary_background_fill": ("#f3f0e9", "#25282f"),
    "button_secondary_background_fill_hover": ("#e9e4d9", "#31353e"),
    "checkbox_border_color": ("#a9a396", "#6b6f7b"),
    "checkbox_background_color": ("#ffffff", "#121318"),
    "checkbox_label_background_fill": ("#f3f0e9", "#25282f"),
    "checkbox_label_background_fill_selected": ("#fff0cd", "#3a3120"),
}

THEME = themes.Base(
    primary_hue="amber",
    neutral_hue="stone",
    font=[themes.LocalFont("IBM Plex Sans", (400, 700)), "system-ui", "sans-serif"],
    font_mono=["monospace"],
).set(
    block_border_width="0px",
    block_padding="0px",
    block_title_text_weight="700",
    button_large_text_weight="700",
    input_border_width="1px",
    input_radius="10px",
    checkbox_label_padding="8px 12px",
    **{name: light for name, (light, _) in _COLORS.items()},
    **{f"{name}_dark": dark for name, (_, dark) in _COLORS.items()},
)
