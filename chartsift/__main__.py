from chartsift.cli import main

main(prog_name="chartsift")
