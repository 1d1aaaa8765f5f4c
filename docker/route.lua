-- Orthanc routes each new image to the node, except what the node itself sent.
function OnStoredInstance(instanceId, tags, metadata, origin)
  if origin['RemoteAet'] ~= 'ADAPTSEG' then
    SendToModality(instanceId, 'node')
  end
end
