from thinsense.cli.main import main

main()
