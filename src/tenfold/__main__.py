from tenfold.cli.app import main

main()
