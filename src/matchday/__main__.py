from matchday.cli.main import main

main()
