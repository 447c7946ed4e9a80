wary_layer(wary_cli . USES wary_cli_formats wary_cli_output)
