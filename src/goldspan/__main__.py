from goldspan.cli import main

main()
