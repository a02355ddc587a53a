-- Forwards each cardiac CT study to ccta-node once Orthanc finds it stable. In Orthanc's configuration:
--
--   "LuaScripts": ["/etc/orthanc/orthanc-route.lua"],
--   "DicomModalities": {"ccta-node": ["CCTA_NODE", "127.0.0.1", 11112]}
--
-- The whole study is sent, since the node chooses the series. Its results make the study stable a second time, so
-- the study is forwarded once more. The node recognises all of it and sends nothing, which ends the exchange.

local MODALITY = 'ccta-node'
local WORDS = { 'coronar', 'cardiac', 'heart', 'ccta', 'ctca', 'corcta' } -- adapt these to the site's protocol names

local function NamesTheHeart(description)
   local text = string.lower(description or '')
   for _, word in ipairs(WORDS) do
      if string.find(text, word, 1, true) then
         return true
      end
   end
   return false
end

local function IsCardiacCt(studyId, studyTags)
   for _, series in ipairs(ParseJson(RestApiGet('/studies/' .. studyId .. '/series'))) do
      local tags = series.MainDicomTags
      if tags.Modality == 'CT' and (NamesTheHeart(studyTags.StudyDescription) or NamesTheHeart(tags.SeriesDescription)
            or NamesTheHeart(tags.ProtocolName) or NamesTheHeart(tags.BodyPartExamined)) then
         return true
      end
   end
   return false
end

function OnStableStudy(studyId, tags, metadata)
   if IsCardiacCt(studyId, tags) then
      local request = { Resources = { studyId }, Synchronous = false }
      RestApiPost('/modalities/' .. MODALITY .. '/store', DumpJson(request, true))
   end
end
