from dicom_node.commands.main import main

main()
