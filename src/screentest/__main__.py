from screentest.cli.main import main

main()
