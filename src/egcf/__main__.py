from egcf.cli.main import main

main()
