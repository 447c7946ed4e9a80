wary_layer(wary_cli_design . USES wary_plants)
